-- The database's own record of who wrote in each lane. The product never reads it.
CREATE SCHEMA chaos;
CREATE TABLE chaos.writes (
    seq bigserial,
    lane text,
    what text,
    process text DEFAULT current_setting('application_name'),
    transaction text DEFAULT pg_current_xact_id()
);

CREATE FUNCTION chaos.see_claim() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    INSERT INTO chaos.writes (lane, what) VALUES (NEW.lane, CASE
        WHEN OLD.state <> 'claimed' THEN 'claim'
        WHEN NEW.state <> 'claimed' AND NEW.reason_code = 'LEASE_EXPIRED' AND OLD.lease_expires_at <= clock_timestamp()
            THEN 'recovery'
        WHEN OLD.lease_expires_at <= statement_timestamp() THEN 'write on an expired lease'
        WHEN NEW.state = 'claimed' THEN 'renewal'
        ELSE 'release'
    END);
    RETURN NULL;
END $$;
CREATE TRIGGER see_claim AFTER UPDATE ON occ.controller_work
    FOR EACH ROW WHEN ('claimed' IN (OLD.state, NEW.state)) EXECUTE FUNCTION chaos.see_claim();

-- Whoever holds the lock of a process's name stops that process here, in the middle of a transaction.
CREATE FUNCTION chaos.see_change() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    changed jsonb := to_jsonb(coalesce(NEW, OLD));
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext(current_setting('application_name')));
    IF current_setting('application_name') LIKE 'worker%' THEN
        INSERT INTO chaos.writes (lane, what)
        VALUES (coalesce(changed #>> '{event,resource,id}', changed ->> 'id'), 'change of ' || TG_TABLE_NAME);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER see_change AFTER UPDATE OR DELETE ON occ.agents FOR EACH ROW EXECUTE FUNCTION chaos.see_change();
CREATE TRIGGER see_change AFTER INSERT ON occ.audit_events FOR EACH ROW EXECUTE FUNCTION chaos.see_change();
