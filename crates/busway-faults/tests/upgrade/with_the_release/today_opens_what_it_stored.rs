use crate::remains::hand_over;
use crate::support::*;

on_each_site!();

async fn scenario(site: &Site) -> Result<()> {
    hand_over(site, Build::Released, Build::Today).await?;

    // In a rolling deploy, a released worker may restart after today's has migrated everything.
    let restarted = Build::Released.spawn(site.settings())?;
    restarted.start(Spec::new("restarted", Kind::Ordered)).await?;
    let job = restarted.send(Job::that(Script::Stumble).under(1).to("restarted")).await?;
    restarted.receives(&job).await.map(drop)
}
