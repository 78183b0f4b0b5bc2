CREATE TABLE steps (id bigserial PRIMARY KEY, stage text NOT NULL, handler text NOT NULL, labels jsonb NOT NULL, input jsonb NOT NULL);
INSERT INTO steps (stage, handler, labels, input) SELECT CASE WHEN g > 62000 THEN 'held' WHEN g % 50 = 0 THEN 'dropped' ELSE 'finished' END, 'Shop.Step' || g % 9, CASE WHEN g % 3 = 0 THEN '{}'::jsonb ELSE jsonb_build_object('batch', 'batch-' || 70000 + g / 6, 'slot', g % 6) END, jsonb_build_object('note', repeat('n', 90)) FROM generate_series(1, 80000) g;
CREATE INDEX steps_labels ON steps USING gin (labels);
CREATE INDEX steps_batch ON steps ((labels ->> 'batch'), stage) WHERE labels ? 'batch';
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO PUBLIC;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO PUBLIC;
SELECT pg_stat_force_next_flush();
VACUUM ANALYZE steps;
