"""Sends a command to the `service` example, and prints the event that its handler publishes.

Usage: python exchange.py URL NAME

It uses each broker's own client, and nothing of Busway's but its wire format.
"""

import json
import sys

ENDPOINT, COMMAND, EVENT = "greeter", "greeter.greet", "greeter.greeted"
QUEUE = "python"
PATIENCE_SECONDS = 30


def through_rabbitmq(url, body):
    import pika

    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.queue_declare(QUEUE, durable=True, arguments={"x-queue-type": "quorum"})
        channel.queue_bind(QUEUE, "busway.events", EVENT)

        channel.confirm_delivery()
        channel.basic_publish("", ENDPOINT, body, pika.BasicProperties(type=COMMAND), mandatory=True)

        delivery, _, event = next(channel.consume(QUEUE, inactivity_timeout=PATIENCE_SECONDS))
        channel.basic_ack(delivery.delivery_tag)
        return json.loads(event)


def through_redis(url, body):
    import redis

    client = redis.Redis.from_url(url, socket_timeout=PATIENCE_SECONDS * 2)
    stream = f"busway:{{{QUEUE}}}:queue"
    if not client.exists(stream):
        client.xgroup_create(stream, "busway", id="0", mkstream=True)
    client.sadd("busway:queues", QUEUE)
    client.sadd("busway:events", EVENT)
    client.sadd(f"busway:subscribers:{EVENT}", QUEUE)

    client.xadd(f"busway:{{{ENDPOINT}}}:queue", {"type": COMMAND, "body": body})

    read = client.xreadgroup("busway", "python", {stream: ">"}, count=1, block=PATIENCE_SECONDS * 1000)
    [[_, [(entry, fields)]]] = read
    client.xack(stream, "busway", entry)
    client.xdel(stream, entry)
    return json.loads(fields[b"body"])


def through_pgmq(url, body):
    import psycopg

    with psycopg.connect(url, autocommit=True) as database:
        database.execute("SELECT busway.declare_queue(%s, subscribe => %s)", (QUEUE, [EVENT]))

        headers = json.dumps({"type": COMMAND})
        database.execute("SELECT pgmq.send(%s, %s::jsonb, %s::jsonb)", (ENDPOINT, body, headers))

        read = "SELECT msg_id, message FROM pgmq.read_with_poll(%s, 30, 1, %s)"
        [(entry, event)] = database.execute(read, (QUEUE, PATIENCE_SECONDS)).fetchall()
        database.execute("SELECT pgmq.delete(%s, %s::bigint)", (QUEUE, entry))
        return event


if __name__ == "__main__":
    url, name = sys.argv[1:]
    brokers = {"amqp": through_rabbitmq, "redis": through_redis, "postgres": through_pgmq}
    print(brokers[url.split(":")[0]](url, json.dumps({"name": name}))["text"])
