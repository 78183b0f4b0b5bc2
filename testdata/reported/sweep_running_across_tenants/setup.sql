CREATE TABLE depot_feed (id int PRIMARY KEY, org_id int NOT NULL, enabled boolean NOT NULL, removed boolean NOT NULL);
CREATE TABLE depot_import (id uuid PRIMARY KEY, org_id int NOT NULL, feed_id int REFERENCES depot_feed, status varchar(400) NOT NULL, created_at timestamptz NOT NULL, rows_copied bigint, run_name text);
INSERT INTO depot_feed SELECT i, i / 4, i % 3 > 0, i % 12 = 0 FROM generate_series(0, 599) i;
INSERT INTO depot_import SELECT md5(i::text)::uuid, i % 600 / 4, i % 600, CASE WHEN i > 129550 AND i % 3 > 0 THEN 'Running' WHEN i % 17 = 0 THEN 'Failed' ELSE 'Completed' END, now() - (130000 - i) * interval '30 s', i % 5000, 'import-' || md5(i::text) FROM generate_series(1, 130000) i;
CREATE INDEX ON depot_import (org_id, feed_id, status, created_at);
CREATE INDEX ON depot_import (feed_id);
VACUUM ANALYZE depot_feed, depot_import;
