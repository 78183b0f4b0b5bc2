INSERT INTO "call-recordings" (id) VALUES (gen_random_uuid());
SELECT file_url, labels FROM "call-recordings" WHERE id = 'c81e728d-9d4c-2f63-6f06-7f89cc14862c';
