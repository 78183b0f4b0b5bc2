CREATE TABLE trail (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, noted timestamptz NOT NULL DEFAULT now(), work_id bigint NOT NULL, result text NOT NULL, urgency int NOT NULL, handler text NOT NULL, summed boolean NOT NULL DEFAULT false) WITH (autovacuum_enabled = false);
CREATE TABLE trail_totals (second timestamptz, handler text, urgency int, result text, n bigint NOT NULL, PRIMARY KEY (second, handler, urgency, result));
CREATE INDEX trail_unsummed ON trail ((1)) WHERE NOT summed;
CREATE INDEX trail_work ON trail (work_id, noted DESC);
CREATE INDEX trail_noted ON trail (noted);
INSERT INTO trail (noted, work_id, result, urgency, handler) SELECT now() - (90000 - i) * interval '1 s', i / 3, (ARRAY['queued','taken','finished'])[1 + i % 3], i / 3 % 4, 'handler_' || i / 3 % 18 FROM generate_series(1, 90000) i;
ANALYZE trail;
UPDATE trail SET summed = true;
VACUUM trail;
