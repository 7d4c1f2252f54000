//! Real processes on one file. Each test runs itself again as its child.

use std::io::{BufRead, BufReader};
use std::process::{self, Stdio};

use crate::support::*;

const URL: &str = "BUSWAY_SQLITE_CHILD_URL";

fn as_child() -> Option<String> {
    std::env::var(URL).ok()
}

/// A child that is killed, as by `kill -9`, when it is dropped.
struct Child(process::Child);

impl Child {
    fn command(program: impl AsRef<std::ffi::OsStr>, file: &File) -> process::Command {
        let mut command = process::Command::new(program);
        command.args(std::thread::current().name()).args(["--exact", "--nocapture"]);
        command.env(URL, file.url()).stdout(Stdio::piped());
        command
    }

    fn start(file: &File) -> Verdict<Self> {
        Ok(Self(Self::command(std::env::current_exe()?, file).spawn()?))
    }

    fn succeeds(mut self) -> Verdict<bool> {
        Ok(self.0.wait()?.success())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
async fn every_send_that_was_answered_survives_a_kill() -> Verdict {
    if let Some(url) = as_child() {
        let transport = open(&url).await?;
        for number in 0..2000 {
            send(&transport, [number]).await?;
            println!("sent {number}");
        }
        sleep(PATIENCE).await;
        return Ok(());
    }
    let file = File::create().await?;
    let mut child = Child::start(&file)?;
    let lines = BufReader::new(child.0.stdout.take().ok_or("no output")?).lines();
    let mut sent = lines.map_while(Result::ok).filter(|line| line.contains("sent "));
    assert_eq!(sent.by_ref().take(50).count(), 50);
    drop(child);
    let answered = 50 + sent.count();

    let found = drain(&open(&file.url()).await?).await?;
    assert!(found.len() >= answered, "{} of {answered} are left", found.len());
    assert_eq!(found, Vec::from_iter((0..found.len()).map(|number| number.to_string())));
    assert_eq!(
        number(&file, "SELECT integrity_check = 'ok' FROM pragma_integrity_check").await?,
        1
    );
    Ok(())
}

#[tokio::test]
async fn another_process_ends_a_wait_for_a_message_and_for_a_pause() -> Verdict {
    if let Some(url) = as_child() {
        let transport = open(&url).await?;
        send(&transport, ["hello"]).await?;
        return Ok(transport.set_paused(JOBS, true).await?);
    }
    let file = File::create().await?;
    let transport = open(&file.url()).await?;
    let reader = reader(&transport, AN_HOUR).await?;
    let mut waits = std::pin::pin!(async {
        tokio::try_join!(reader.wait(1, AN_HOUR), transport.paused(Some(&[])))
    });
    assert!(timeout(Duration::from_millis(100), &mut waits).await.is_err());

    let _child = Child::start(&file)?;
    assert_eq!(timeout(PATIENCE, waits).await??.1, [JOBS]);
    assert_eq!(bodies(&reader.fetch(1).await?), ["hello"]);
    Ok(())
}

#[tokio::test]
async fn processes_that_create_fill_and_drain_one_file_meet_no_lock() -> Verdict {
    if let Some(url) = as_child() {
        let transport = open(&url).await?;
        let mut taken = 0;
        for _ in 0..30 {
            send(&transport, 0..10).await?;
            taken += drain(&transport).await?.len();
        }
        println!("took {taken}");
        return Ok(());
    }
    let (file, mut taken) = (File::create().await?, 0);
    for mut child in (0..4).map(|_| Child::start(&file)).collect::<Verdict<Vec<_>>>()? {
        let output = std::io::read_to_string(child.0.stdout.take().ok_or("no output")?)?;
        assert!(child.succeeds()?, "{output}");
        let count = output.lines().find_map(|line| line.split_once("took "));
        taken += count.ok_or("no count")?.1.parse::<usize>()?;
    }
    assert_eq!(taken + drain(&open(&file.url()).await?).await?.len(), 4 * 30 * 10);
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_read_only_folder_is_named_as_the_cause() -> Verdict {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    if let Some(url) = as_child() {
        assert_says(open(&format!("{url}.new")).await, "nor its folder is read-only");
        let sent = async { Verdict::Ok(send(&open(&url).await?, ["refused"]).await?) };
        assert_says(sent.await, "nor its folder is read-only");
        return Ok(());
    }
    let (file, elsewhere) = (File::create().await?, File::create().await?);
    send(&open(&elsewhere.url()).await?, ["kept"]).await?;
    let copy = sqlx::query("VACUUM INTO ?").bind(file.path().display().to_string());
    copy.execute(&mut elsewhere.sql().await?).await?;
    let set_mode = |mode| std::fs::set_permissions(file.0.path(), PermissionsExt::from_mode(mode));
    set_mode(0o555)?;
    // Permissions do not bind root, and another user may not be able to reach the program's path.
    let mut command = Child::command("/proc/self/exe", &file);
    if file.path().metadata()?.uid() == 0 {
        command.uid(65534);
    }
    let succeeded = Child(command.spawn()?).succeeds()?;
    set_mode(0o755)?;
    assert!(succeeded);
    assert_eq!(drain(&open(&file.url()).await?).await?, ["kept"]);
    Ok(())
}
