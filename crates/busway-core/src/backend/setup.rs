/// Whether a bus may create what it needs in the broker and the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Setup {
    /// Create whatever is missing.
    #[default]
    Create,
    /// Change nothing, and fail with the name of whatever is missing.
    Verify,
}
