/// One thing that an operator should know about a broker or a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// A fact, such as the server's version.
    Fact(String),
    /// A setting that can lose messages, with its fix. A bus logs these when it connects.
    Risk(String),
}
