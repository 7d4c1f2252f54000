use busway::prelude::*;

#[derive(Command)]
struct ChargeCard;

fn main() {}
