//! The look-up baseline against plain loops.

use itertools::iproduct;
use repro::data::Task;
use serde_json::json;

use crate::support::*;

#[test]
fn a_score_is_the_bias_plus_the_slope_times_the_pairs_that_were_positive_in_training() {
    for (form, engine) in iproduct!([Form::OneHot, Form::Ragged], ENGINES) {
        let rows = random_rows(form, 3, 40, 1);
        let data = dataset(&rows, form, 3, Task::Regression);
        let settings = settings(&[&one_plain_step(), &json!({"pair": ["f2", "f0"]})]);
        let mut training = begin(&data, "lookup", &settings, engine);
        training.steps(2);

        let pairs = |row: &Row| {
            let of = |field| row.iter().filter(move |entry| entry.0 == field && entry.2 != 0.0);
            iproduct!(of(2), of(0)).map(|(a, b)| ((a.1, b.1), f64::from(a.2 * b.2))).collect::<Vec<_>>()
        };
        let positive: Vec<_> =
            rows.iter().filter(|row| parity(row) == 1.0).flat_map(pairs).map(|own| own.0).collect();
        let remembered = |row: &Row| {
            pairs(row).iter().filter(|own| positive.contains(&own.0)).map(|own| own.1).sum::<f64>()
        };
        let learned = values(&training, 0);
        assert!(learned["slope"][0].abs() > 0.01);
        let expected: Vec<f64> =
            rows.iter().map(|row| learned["bias"][0] + learned["slope"][0] * remembered(row)).collect();
        assert_close(&scores(&training, &data)[0], &expected, 1e-5, &format!("{form:?} {engine:?}"));
    }
}
