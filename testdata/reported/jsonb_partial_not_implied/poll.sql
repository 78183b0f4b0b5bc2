SELECT s0."id", s0."stage", s0."labels"->>'slot' FROM "public"."steps" AS s0 WHERE (s0."labels"->>'batch' = $1) AND (NOT (s0."stage" IN ('finished','dropped')))
