//! The query worker alone, for this crate's tests. The server runs itself as `tidemark query-worker`.

fn main() -> std::process::ExitCode {
    tidemark_warehouse::serve_worker()
}
