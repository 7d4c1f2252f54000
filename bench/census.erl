%% Evaluated inside the benchmark's own RabbitMQ, with Port bound. A line that holds a prefix is
%% answered by a line of `queue=messages`, where unacknowledged messages count too. AMQP shows only
%% those that are ready, and the management API is seconds behind.
Count = fun(Queue) ->
    {ok, {_, Messages}, _} = ra:local_query(amqqueue:get_pid(Queue), fun rabbit_fifo:query_messages_total/1),
    integer_to_list(Messages)
end,
Answer = fun(Prefix) ->
    [[Name, "=", Count(Queue), " "]
     || Queue <- rabbit_amqqueue:list(),
        {resource, _, _, Name} <- [amqqueue:get_name(Queue)],
        string:prefix(Name, Prefix) =/= nomatch,
        amqqueue:get_type(Queue) =:= rabbit_quorum_queue]
end,
Serve = fun Serve(Socket) ->
    case gen_tcp:recv(Socket, 0) of
        {ok, Line} -> gen_tcp:send(Socket, [Answer(string:chomp(Line)), "\n"]), Serve(Socket);
        {error, _} -> ok
    end
end,
Accept = fun Accept(Listener) ->
    {ok, Socket} = gen_tcp:accept(Listener),
    spawn(fun() -> Accept(Listener) end),
    Serve(Socket)
end,
{ok, Listener} = gen_tcp:listen(Port, [binary, {ip, loopback}, {packet, line}, {active, false}, {reuseaddr, true}]),
ok = gen_tcp:controlling_process(Listener, spawn(timer, sleep, [infinity])),
spawn(fun() -> Accept(Listener) end)
