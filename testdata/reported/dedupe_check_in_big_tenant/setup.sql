CREATE TABLE "reviews" ("id" text PRIMARY KEY, "space_id" text NOT NULL, "rule_id" text NOT NULL, "subject_id" text, "sample_id" text, "span_id" text, "state" text NOT NULL, "made_at" timestamp(3) NOT NULL DEFAULT now());
INSERT INTO reviews SELECT md5(i::text), CASE WHEN i % 10 < 8 THEN 'space-big' ELSE 'space-' || i % 97 END, 'rule-' || i % 7, md5('s' || i / 2), CASE WHEN i % 50 = 0 THEN 'sample-' || i END, CASE WHEN i % 31 = 0 THEN 'span-' || i END, CASE WHEN i > 98000 THEN 'PENDING' ELSE 'COMPLETED' END, localtimestamp - (100000 - i) * interval '5 s' FROM generate_series(1, 100000) i;
CREATE INDEX ON reviews (space_id, state);
CREATE INDEX ON reviews (space_id, id);
CREATE INDEX ON reviews (made_at);
VACUUM ANALYZE reviews;
