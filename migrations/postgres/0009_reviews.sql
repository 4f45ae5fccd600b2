-- An anomaly's newest check, and the ways in which its checks have alerted.
ALTER TABLE anomalies ADD COLUMN latest TEXT; -- JSON
ALTER TABLE anomalies ADD COLUMN ways TEXT NOT NULL DEFAULT '[]'; -- JSON

DROP INDEX anomalies_unannounced;
CREATE INDEX anomalies_unannounced ON anomalies (environment_id)
    WHERE notice IN ('due', 'changed') AND status IN ('open', 'acknowledged');

-- Freshness keeps the figures of an unresolved anomaly current.
UPDATE series SET due_at = checked_at
WHERE anomaly_id IS NOT NULL AND monitor_id IN (SELECT id FROM monitors WHERE kind = 'freshness');

-- A dismissed fault that goes on is not plainly OK.
UPDATE series SET reason = NULL WHERE outcome = 'alerting';
UPDATE standings SET outcome = 'unhealthy', reason = 'Dismissed, still failing'
WHERE outcome = 'ok' AND series_id IN (SELECT id FROM series WHERE outcome = 'alerting' AND state LIKE '%"silenced":true%');

-- Nor is Schema changes on a connection that never reported columns.
UPDATE series SET outcome = 'not_reported'
WHERE monitor_id IN (SELECT id FROM monitors WHERE kind = 'schema-changes') AND NOT EXISTS (
    SELECT 1 FROM streams WHERE connection_id = series.connection_id AND watch LIKE '%"columns":[%'
);
UPDATE standings SET outcome = 'not_reported', series_id = NULL
WHERE outcome = 'ok' AND series_id IN (SELECT id FROM series WHERE outcome = 'not_reported');
DELETE FROM standings WHERE outcome = 'not_reported' AND NOT EXISTS (
    SELECT 1 FROM overrides WHERE monitor_id = standings.monitor_id AND connection_id = standings.connection_id
);
