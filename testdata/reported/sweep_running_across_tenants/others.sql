SELECT "id" FROM "depot_import" WHERE "org_id" = 10 AND "feed_id" = 41 AND "status" = 'Completed' ORDER BY "created_at" DESC LIMIT 1;
SELECT "id", "status" FROM "depot_import" WHERE "feed_id" = 77 ORDER BY "created_at" DESC LIMIT 100;
