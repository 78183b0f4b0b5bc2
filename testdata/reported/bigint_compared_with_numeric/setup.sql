CREATE SCHEMA engine;
CREATE TABLE engine.flow_runs (run_key text PRIMARY KEY, channel text, outcome text NOT NULL, throttled boolean NOT NULL, began_ms bigint, input text NOT NULL);
INSERT INTO engine.flow_runs SELECT md5(g::text), CASE WHEN g % 10 < 8 THEN 'partner_api' ELSE 'local' END, CASE WHEN g % 97 = 0 THEN 'refused' ELSE 'fine' END, g % 10 < 8, (extract(epoch FROM now()) * 1000)::bigint - 3600000 - (90000 - g) * 4000::bigint, repeat('i', 110) FROM generate_series(1, 90000) g;
CREATE INDEX flow_runs_throttle ON engine.flow_runs (channel, began_ms) WHERE throttled;
GRANT USAGE ON SCHEMA engine TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA engine TO PUBLIC;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA engine TO PUBLIC;
SELECT pg_stat_force_next_flush();
VACUUM ANALYZE engine.flow_runs;
