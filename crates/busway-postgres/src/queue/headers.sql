CASE WHEN headers ->> 'id' IS NOT NULL THEN headers ELSE
    CASE coalesce(jsonb_typeof(headers), 'null')
        WHEN 'object' THEN headers
        WHEN 'null' THEN '{}'
        ELSE jsonb_build_object('busway-foreign-headers', headers)
    END
    -- A queue that is made again counts from 1 again, so the time is part of the id.
    || jsonb_build_object('id', q.msg_id || '@' || extract(epoch FROM q.enqueued_at))
END
