SELECT "member" FROM "jobstore"."group" WHERE "name" = $1 AND "weight" BETWEEN $2 AND $3 ORDER BY "weight" LIMIT $4
