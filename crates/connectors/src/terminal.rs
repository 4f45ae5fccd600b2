//! What programs print for a terminal, as plain text.

/// Without colours or other escape codes, and with a progress bar only in its last state.
pub fn plain(printed: &str) -> String {
    let shown = |line: &str| {
        let mut states = line.rsplit('\r').map(|state| anstream::adapter::strip_str(state).to_string());
        states.find(|state| !state.is_empty()).unwrap_or_default()
    };
    printed.split('\n').map(shown).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn only_what_a_terminal_would_show_is_kept() {
        for (printed, shown) in [
            ("\x1b[0m12:00  [\x1b[32mOK\x1b[0m]\tgröße\n", "12:00  [OK]\tgröße\n"),
            ("1%\r50%\r100%\r\x1b[K\ndone\r\n", "100%\ndone\n"),
            ("\x1b]0;an unfinished title\nnext", "\nnext"),
        ] {
            assert_eq!(plain(printed), shown);
        }
    }
}
