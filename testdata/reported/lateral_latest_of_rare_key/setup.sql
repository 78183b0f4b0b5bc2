CREATE TABLE firings (id bigserial PRIMARY KEY, entry text NOT NULL, verdict text NOT NULL, ended_at timestamptz, log text NOT NULL);
INSERT INTO firings (entry, verdict, ended_at, log) SELECT 'hourly_' || g % 23, CASE WHEN g % 70 = 0 THEN 'crashed' ELSE 'clean' END, now() - (100000 - g) * interval '20 s', repeat('l', 100) FROM generate_series(1, 100000) g;
CREATE INDEX firings_entry ON firings (entry);
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO PUBLIC;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO PUBLIC;
SELECT pg_stat_force_next_flush();
VACUUM ANALYZE firings;
