//! The `busway` command.

fn main() -> std::process::ExitCode {
    busway_cli::run_command()
}
