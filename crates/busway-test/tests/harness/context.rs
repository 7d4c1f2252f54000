use std::time::Duration;

use busway::prelude::*;
use busway_test::TestContext;

use crate::messages;

messages! {
    #[derive(Command)]
    struct Invite(u32);
    #[derive(Event)]
    struct Invited(String);
}

#[tokio::test]
async fn a_handler_gets_the_headers_and_the_attempt_that_the_test_chose() {
    async fn invite(Invite(guest): Invite, ctx: Context) -> Result<(), busway::Error> {
        let tenant = ctx.headers().get("tenant").unwrap();
        ctx.publish(Invited(format!("{tenant} {}", ctx.attempt()))).await?;
        ctx.send(Invite(guest + 1)).after(Duration::from_hours(24)).await
    }
    let attempt = TestContext::command(Invite(1)).header("tenant", "acme").attempt(3).begin().await;
    invite(Invite(1), attempt.context()).await.unwrap();

    let flow = attempt.finish().await;
    assert_eq!(flow.sent::<Invited>(), [Invited("acme 3".into())]);
    assert_eq!(flow.sent::<Invite>(), [Invite(2)]);
}

#[tokio::test]
async fn an_event_has_a_context_too() {
    let attempt = TestContext::event(Invited("Ann".into())).begin().await;
    assert_eq!(attempt.context().attempt(), 1);
    assert_eq!(attempt.finish().await.sent::<Invited>(), []);
}
