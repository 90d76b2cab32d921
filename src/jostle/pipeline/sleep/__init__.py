"""Sleep. The state holds `asleep` and `rest_time`, but no islands: waking floods along boxes and joints."""
