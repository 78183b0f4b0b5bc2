CREATE SCHEMA jobstore;
CREATE TABLE jobstore."group" (id bigserial PRIMARY KEY, name text NOT NULL, weight float8 NOT NULL, member text NOT NULL, lapses timestamp, UNIQUE (name, member));
INSERT INTO jobstore."group" (name, weight, member, lapses) SELECT CASE WHEN i % 4 = 0 THEN 'later' WHEN i % 1001 = 0 THEN 'repeating' ELSE 'output:' || md5((i / 60)::text) END, CASE WHEN i % 4 = 0 THEN 1780003600 + i * 7919 % 900000 ELSE i % 60 * 0.25 END, CASE WHEN i % 4 = 0 THEN i::text ELSE 'line ' || md5(i::text) END, CASE WHEN i % 4 > 0 THEN localtimestamp + interval '1 day' + i * interval '1 s' END FROM generate_series(1, 120000) i;
CREATE INDEX ON jobstore."group" (lapses);
VACUUM ANALYZE jobstore."group";
