CREATE TABLE deferred_calls (id serial PRIMARY KEY, rank int DEFAULT 0, tries int DEFAULT 0, payload text, due_at timestamp, taken_at timestamp, given_up_at timestamp, taken_by varchar(255), channel varchar(255));
INSERT INTO deferred_calls (rank, payload, due_at, given_up_at, channel) SELECT i % 3, repeat(md5(i::text), 5), localtimestamp + (i - 30000) * interval '20 s', CASE WHEN i % 45 = 0 THEN localtimestamp END, (ARRAY['digests','imports','digests','reminders'])[1 + i % 4] FROM generate_series(1, 90000) i;
CREATE INDEX deferred_calls_order ON deferred_calls (rank, due_at);
VACUUM ANALYZE deferred_calls;
