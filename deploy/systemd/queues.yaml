# Queues are found without this file. Declare one to correct what was inferred, or to give it a max_age.
# See /usr/share/doc/pgflatline/queues.md.
#- table: public.outbox
#  max_age: 10m
