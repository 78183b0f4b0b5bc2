SELECT id, stage FROM "chores" WHERE "lane" = 'batch' ORDER BY "not_before" DESC LIMIT 20;
SELECT id FROM "chores" WHERE digest = '0a1b' AND stage IN ('fresh', 'again');
