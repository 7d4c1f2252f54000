//! Each scenario runs the command against each real broker.

mod adopt;
mod dashboard;
mod dead;
mod flow;
mod operate;
mod sandbox;
mod send;
mod tracking;

macro_rules! scenarios {
    (everywhere: [$($any:ident::$anywhere:ident,)+] on_servers: [$($on:ident::$served:ident,)+]) => {
        scenarios!(@on_servers $($any::$anywhere,)+ $($on::$served),+);
        scenarios!(@on sqlite "runs with the other brokers": $($any::$anywhere),+);
    };
    (@on_servers $($module:ident::$scenario:ident),+) => {
        scenarios!(@on rabbitmq "needs RabbitMQ": $($module::$scenario),+);
        scenarios!(@on redis "needs Redis": $($module::$scenario),+);
        scenarios!(@on postgres "needs PostgreSQL": $($module::$scenario),+);
        scenarios!(@on nats "needs NATS": $($module::$scenario),+);
    };
    (@on $broker:ident $needs:literal: $($module:ident::$scenario:ident),+) => {
        mod $broker {$(
            #[tokio::test]
            #[ignore = $needs]
            async fn $scenario() {
                let sandbox = super::sandbox::Sandbox::$broker().await;
                super::$module::$scenario(&sandbox).await;
                sandbox.remove().await;
            }
        )+}
    };
}

scenarios! {
    everywhere: [
        operate::looking_creates_nothing_and_slips_are_caught,
        operate::subscriptions_decide_who_gets_an_event,
        operate::an_endpoint_is_paused_and_the_doctor_says_so,
        operate::scheduled_messages_are_listed_and_cancelled,
        dead::dead_letters_are_listed_shown_replayed_and_purged,
        dashboard::the_dashboard_counts_and_replays_dead_letters,
        tracking::an_endpoint_is_retired_and_a_dead_letter_is_edited,
        tracking::waiting_messages_are_shown_and_stay,
        send::a_file_is_checked_whole_before_it_is_sent,
    ]
    on_servers: [
        operate::a_wrong_password_is_refused_and_not_shown,
        dead::an_interrupted_replay_loses_and_repeats_nothing,
        send::a_broken_send_accounts_for_every_line,
    ]
}
