//! The `elect` command.

fn main() -> std::process::ExitCode {
    elect_runtime::cli::main()
}
