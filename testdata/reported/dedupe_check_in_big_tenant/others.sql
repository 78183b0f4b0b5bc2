SELECT "id", "state" FROM "reviews" WHERE "space_id" = 'space-big' AND "rule_id" = 'rule-3' ORDER BY "made_at" DESC LIMIT 50;
SELECT count(*) FROM "reviews" WHERE "space_id" = 'space-18' AND "state" = 'PENDING';
INSERT INTO "reviews" ("id", "space_id", "rule_id", "subject_id", "state") VALUES (gen_random_uuid()::text, 'space-big', 'rule-1', gen_random_uuid()::text, 'PENDING');
