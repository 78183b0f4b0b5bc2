CREATE TABLE calendar (id int PRIMARY KEY, plan_id int NOT NULL, active boolean NOT NULL);
CREATE TABLE outing (id bigserial PRIMARY KEY, plan_id int NOT NULL, stage text NOT NULL, automatic boolean NOT NULL, starts timestamptz NOT NULL, origin jsonb NOT NULL);
INSERT INTO calendar SELECT i, i / 20, true FROM generate_series(0, 39) i;
INSERT INTO outing (plan_id, stage, automatic, starts, origin) SELECT i % 40 / 20, 'FINISHED', i % 11 > 0, now() - i * interval '1 min', jsonb_build_object('kind', 'calendar', 'id', (i % 40)::text) FROM generate_series(1, 100000) i;
INSERT INTO outing (plan_id, stage, automatic, starts, origin) SELECT c / 20, 'PLANNED', true, now() + interval '1 day' + (c * 400 + n) * interval '1 min', jsonb_build_object('kind', 'calendar', 'id', c::text) FROM generate_series(0, 39) c, generate_series(1, 400) n ORDER BY c, n;
CREATE INDEX outing_old ON outing (plan_id, automatic, starts) WHERE stage = 'PLANNED';
CREATE INDEX outing_by_calendar ON outing (plan_id, (origin ->> 'id'), starts) WHERE stage = 'PLANNED' AND automatic = true;
CREATE INDEX outing_starts ON outing (starts);
VACUUM ANALYZE calendar, outing;
