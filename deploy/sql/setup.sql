-- Creates the role that pgflatline needs, and the extension. It is safe to run again.
--
--   psql -f setup.sql                  as a superuser, or a managed service's admin, on the primary
--   psql -c '\password pgflatline'     then give the role a password
--
-- pg_stat_statements must also be in shared_preload_libraries; "pgflatline check" says if it is not.
DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'pgflatline') THEN
    -- Three for the exporter, and three for a command run beside it. Allow three more for each further exporter.
    CREATE ROLE pgflatline LOGIN INHERIT CONNECTION LIMIT 6;
  END IF;
END
$$;
GRANT pg_monitor TO pgflatline;
CREATE EXTENSION IF NOT EXISTS pg_stat_statements;
