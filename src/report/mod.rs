//! Records → tables, figures and verdicts.
