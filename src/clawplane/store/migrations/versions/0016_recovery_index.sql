CREATE INDEX controller_work_tried ON occ.controller_work (attempt_count) WHERE state = 'queued' AND attempt_count > 0;
