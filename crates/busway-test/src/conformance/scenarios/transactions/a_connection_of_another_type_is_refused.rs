use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    let (store, mut stranger) = (&list.store, "no connection");
    let capabilities = store.prepare(Setup::Verify).await?;
    let (mut transaction, _) = store.begin(&[]).await?;
    let own = std::any::Any::type_id(transaction.connection());
    assert_eq!(capabilities.transactions.map(|it| it.connection), Some(own));
    drop(transaction);

    let changes = [add(Due::Now, 0)];
    let answers =
        store.apply(Changes::Timed(list.list.name(), &changes), Some(&mut stranger)).await;

    assert_eq!(one(answers).map_err(|error| error.kind()), Err(BrokerErrorKind::Refused));
    assert_eq!(list.count().await?, 0);
    Ok(())
}
