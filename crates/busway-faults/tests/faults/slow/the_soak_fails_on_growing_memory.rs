use crate::support::*;

// The checks read only the workers' memory, so one broker shows them for all.
on_each_broker!(redis: Redis);

async fn scenario(stage: &Stage) -> Result<()> {
    // With the ceiling out of reach, only the growth can fail it.
    let leaky = stage.soak(&["--seconds", "27", "--memory", "9999", "--flaw", "leaks"]).await?;
    assert!(!leaky.passed && leaky.figure("memory growth") > Some(8));
    assert_eq!([leaky.figure("lost"), leaky.figure("stalls")], [Some(0); 2]);

    let cramped = stage.soak(&["--seconds", "2", "--memory", "1"]).await?;
    assert!(!cramped.passed && cramped.figure("peak memory") > Some(1));
    assert_eq!([cramped.figure("lost"), cramped.figure("stalls")], [Some(0); 2]);
    Ok(())
}
