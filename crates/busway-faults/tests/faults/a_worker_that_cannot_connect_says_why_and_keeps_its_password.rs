use tokio::net::TcpSocket;
use url::Url;

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let sound = Url::parse(&stage.sandbox.url())?;

    let mut wrong_password = sound.clone();
    wrong_password.set_password(Some("hunter2-is-wrong")).unwrap();
    // The port is ours, and nothing listens on it.
    let socket = TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let mut closed_port = sound.clone();
    closed_port.set_host(Some("127.0.0.1"))?;
    closed_port.set_port(Some(socket.local_addr()?.port())).unwrap();

    for (url, causes) in [(wrong_password, &["password", "login"][..]), (closed_port, &["refused"])]
    {
        let as_broker = Settings { url: url.to_string(), ..stage.settings() };
        let as_store = Settings { store: Some(url.to_string()), ..stage.settings() };
        let can_be_store = stage.broker.is_store();
        for settings in [as_broker].into_iter().chain(can_be_store.then_some(as_store)) {
            let mut worker = stage.spawn(&settings)?;
            assert_eq!(tokio::time::timeout(secs(4), worker.exit()).await??.code(), Some(1));

            let log = worker.journal.log().to_lowercase();
            let address = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap());
            assert!(log.contains(&address), "{log}");
            assert!(causes.iter().any(|cause| log.contains(cause)), "{log}");
            assert!(
                !log.contains(&url.password().unwrap().to_lowercase()),
                "the password is shown"
            );
        }
    }
    Ok(())
}
