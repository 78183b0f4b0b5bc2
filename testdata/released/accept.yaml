# Every key of the first format, and both forms of a table and of a time.
- fingerprint: "5d6740066bcb34f9"
  target: main
  database: shop
  max_pages_per_second: 5000
  expires: 2030-01-31
  reason: The finance dashboard; replaced in January
- table: public.audit_log
  reason: Read through a cursor by the archiver
- table: Sessions
  expires: 2030-01-31T12:00:00Z
  max_pages_per_second: 750.5
  reason: In every tenant's schema
- fingerprint: "94fa01fcf41b405c"
  table: "public.outbox"
  database: "postgres"
  reason: Both must match
