# Has Debian's delayed_job create its table and work on it, in the database of DATABASE_URL.
require "logger"
require "erb"
require "active_record"
require "delayed_job_active_record"

ActiveRecord::Base.establish_connection(ENV.fetch("DATABASE_URL"))
template = File.read(Gem.find_files("generators/delayed_job/templates/migration.rb").first)
eval ERB.new(template).result_with_hash(migration_version: "[#{ActiveRecord::Migration.current_version}]")
CreateDelayedJobs.migrate(:up)

[0, 0, 0, 48 * 3600].each { |delay| "mail".delay(run_at: Time.now + delay).length }
worker = Delayed::Worker.new
worker.work_off(1)
Delayed::Job.reserve(worker)
