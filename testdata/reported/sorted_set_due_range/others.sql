SELECT "member" FROM "jobstore"."group" WHERE "name" = 'output:c4ca4238a0b923820dcc509a6f75849b' ORDER BY "weight" LIMIT 10;
SELECT count(*) FROM "jobstore"."group" WHERE "name" = 'repeating';
INSERT INTO "jobstore"."group" ("name", "member", "weight") VALUES ('later', gen_random_uuid()::text, 1790000000);
