CREATE TABLE compilation (id serial PRIMARY KEY, component_id int NOT NULL, state int NOT NULL, remote_task int, began timestamp, ended timestamp, version text, release text);
INSERT INTO compilation (component_id, state, remote_task, began, ended, version, release) SELECT i % 4000, CASE WHEN i > 119900 AND i % 20 = 0 THEN 2 WHEN i % 9 = 0 THEN 5 ELSE 3 END, 1000000 + i, localtimestamp - (120000 - i) * interval '1 min', localtimestamp - (119990 - i) * interval '1 min', '1.' || i % 30, i % 7 || '.el' FROM generate_series(1, 120000) i;
CREATE INDEX ON compilation (component_id, id DESC);
VACUUM ANALYZE compilation;
