use crate::remains::hand_over;
use crate::support::*;

on_each_site!();

async fn scenario(site: &Site) -> Result<()> {
    hand_over(site, Build::Today, Build::Released).await
}
