select "run_id" from "flow_step_notes" where "flow_step_notes"."finished_at" > $1 group by "flow_step_notes"."run_id"
