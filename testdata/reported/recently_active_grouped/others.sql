select "node", "output" from "flow_step_notes" where "run_id" = left(md5('r77'), 21) order by "finished_at" desc limit 1;
select "id" from "flow_step_notes" order by "begun_at" desc limit 50;
