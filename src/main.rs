fn main() -> std::process::ExitCode {
    repro::cli::main(&repro::models::Registry::default())
}
