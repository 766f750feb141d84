//! The later models' equations as plain `f64` loops, one row at a time. Sets of fields are enumerated, and each
//! head, expert and map is computed by itself.

use itertools::{Itertools, iproduct};

use crate::reference::{Matrix, Reference, dot, normalise, times};
use crate::support::{Row, Values};

fn plus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip_eq(b).map(|(a, b)| a + b).collect()
}

fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip_eq(b).map(|(a, b)| a * b).collect()
}

fn each(vector: &[f64], change: impl Fn(f64) -> f64) -> Vec<f64> {
    vector.iter().map(|&value| change(value)).collect()
}

fn relu(vector: &[f64]) -> Vec<f64> {
    each(vector, |value| value.max(0.0))
}

fn softmax(vector: &[f64]) -> Vec<f64> {
    each(vector, |value| value.exp() / vector.iter().map(|other| other.exp()).sum::<f64>())
}

/// The `index`-th of some equal parts.
fn part(values: &[f64], index: usize, size: usize) -> &[f64] {
    &values[index * size..][..size]
}

/// One row, under one set of values.
struct Case<'a> {
    reference: &'a Reference<'a>,
    values: &'a Values,
    row: &'a Row,
    /// The fields' vectors, and those side by side.
    f: Matrix,
    x0: Vec<f64>,
}

impl Reference<'_> {
    /// Without the global bias.
    pub fn successor(&self, values: &Values, rows: &[Row], is_training: bool) -> Vec<f64> {
        let width = if self.kind == "ffm" { (self.fields - 1) * self.k } else { self.k };
        let case = |row| {
            let f = self.by_field(&values["embeddings"], width, row);
            Case { reference: self, values, row, x0: f.concat(), f }
        };
        let cases = rows.iter().map(case).collect_vec();
        let all = |of: &dyn Fn(&Case) -> Vec<f64>| cases.iter().map(of).collect_vec();
        let scoped = |prefix: &str| -> Values {
            values
                .iter()
                .filter_map(|(name, own)| Some((name.strip_prefix(prefix)?.into(), own.clone())))
                .collect()
        };
        let mlp = |values: &Values, input: Matrix| match values.contains_key("projection") {
            true => self.mlp(values, rows, input, is_training),
            false => vec![0.0; rows.len()],
        };
        let beside = || mlp(values, all(&|case| case.x0.clone()));
        let one = |of: &dyn Fn(&Case) -> f64| cases.iter().map(of).collect_vec();
        let own = match self.kind {
            "ffm" => one(&|case| case.ffm()),
            "fwfm" => one(&|case| case.fwfm()),
            "fmfm" => one(&|case| case.fmfm()),
            "hofm" => one(&|case| case.hofm()),
            "dcn" => plus(&one(&|case| case.dcn()), &beside()),
            "dcnv2" => plus(&mlp(&scoped("cross."), all(&|case| case.dcnv2())), &beside()),
            "xdeepfm" => plus(&one(&|case| case.cin()), &beside()),
            "autoint" => plus(&one(&|case| case.autoint()), &beside()),
            "fibinet" => mlp(values, all(&|case| case.fibinet())),
            "masknet" => mlp(values, all(&|case| case.masknet())),
            "deep_crossing" => {
                let mut batch = all(&|case| case.x0.clone());
                for unit in cases[0].layers("unit", "inner.weights") {
                    let residual = |x: &Vec<f64>| {
                        let inner = relu(&cases[0].affine(&format!("{unit}.inner"), x));
                        plus(x, &cases[0].affine(&format!("{unit}.outer"), &inner))
                    };
                    batch = batch.iter().map(residual).collect();
                    if values.contains_key(&format!("{unit}.norm.scale")) {
                        normalise(values, &format!("{unit}.norm"), &mut batch, is_training);
                    }
                    batch = batch.iter().map(|x| relu(x)).collect();
                }
                mlp(values, batch)
            }
            "finalmlp" => {
                let [u, v] = ["first", "second"].map(|stream| {
                    self.hidden(
                        &scoped(&format!("{stream}.")),
                        rows,
                        all(&|case| case.gated(stream)),
                        is_training,
                    )
                });
                u.iter().zip(&v).map(|(u, v)| cases[0].fusion(u, v)).collect()
            }
            other => panic!("no reference for {other}"),
        };
        plus(&own, &one(&|case| case.linear()))
    }
}

impl Case<'_> {
    fn get(&self, name: &str) -> &[f64] {
        self.values.get(name).unwrap_or_else(|| panic!("no `{name}`"))
    }

    fn number(&self, key: &str) -> usize {
        self.reference.settings[key].as_u64().unwrap() as usize
    }

    fn is(&self, key: &str) -> bool {
        self.reference.settings.get(key) == Some(&true.into())
    }

    /// The numbered scopes that have a parameter `witness`.
    fn layers(&self, name: &str, witness: &str) -> Vec<String> {
        let scopes = (0..).map(|depth| format!("{name}{depth}"));
        scopes.take_while(|scope| self.values.contains_key(&format!("{scope}.{witness}"))).collect()
    }

    fn pairs(&self) -> Vec<(usize, usize)> {
        iproduct!(0..self.f.len(), 0..self.f.len()).filter(|(i, j)| i < j).collect()
    }

    fn affine(&self, name: &str, x: &[f64]) -> Vec<f64> {
        plus(&times(x, self.get(&format!("{name}.weights"))), self.get(&format!("{name}.bias")))
    }

    /// The `index`-th norm under `name`, if there is one.
    fn layer_norm(&self, name: &str, index: usize, x: &[f64]) -> Vec<f64> {
        let Some(scale) = self.values.get(&format!("{name}.scale")) else { return x.to_vec() };
        let mean = x.iter().sum::<f64>() / x.len() as f64;
        let variance = x.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / x.len() as f64;
        let standard = each(x, |value| (value - mean) / (variance + 1e-5).sqrt());
        plus(
            &product(&standard, part(scale, index, x.len())),
            part(self.get(&format!("{name}.shift")), index, x.len()),
        )
    }

    fn table(&self, name: &str) -> Matrix {
        self.reference.by_field(self.get(name), self.reference.k, self.row)
    }

    fn linear(&self) -> f64 {
        let Some(weights) = self.values.get("linear") else { return 0.0 };
        self.row.iter().map(|&(_, feature, x)| weights[feature as usize] * f64::from(x)).sum()
    }

    fn ffm(&self) -> f64 {
        let towards = |own: usize, other: usize| {
            let place = (0..self.f.len()).filter(|&field| field != own).position(|field| field == other);
            part(&self.f[own], place.unwrap(), self.reference.k)
        };
        self.pairs().into_iter().map(|(i, j)| dot(towards(i, j), towards(j, i))).sum()
    }

    fn fwfm(&self) -> f64 {
        let pairs = self
            .pairs()
            .into_iter()
            .zip(self.get("pairs"))
            .map(|((i, j), r)| r * dot(&self.f[i], &self.f[j]));
        let linear = match self.reference.text("linear_term") {
            "feature_vectors" => dot(&self.x0, &self.table("linear.vectors").concat()),
            "field_vectors" => dot(&self.x0, self.get("linear.vectors")),
            _ => 0.0,
        };
        linear + pairs.sum::<f64>()
    }

    fn fmfm(&self) -> f64 {
        let (k, mut total) = (self.reference.k, 0.0);
        for ((pair, (i, j)), a, b) in iproduct!(self.pairs().into_iter().enumerate(), 0..k, 0..k) {
            let entry = match self.is("diagonal") {
                true => f64::from(a == b) * self.get("pairs")[pair * k + a],
                false => self.get("pairs")[(pair * k + a) * k + b],
            };
            total += self.f[i][a] * entry * self.f[j][b];
        }
        total
    }

    fn hofm(&self) -> f64 {
        let of_order = |order: usize| -> f64 {
            let name = format!("order{order}.embeddings");
            let f =
                if order == 2 || self.is("shared_embeddings") { self.f.clone() } else { self.table(&name) };
            let sets = iproduct!(f.iter().combinations(order), 0..self.reference.k);
            sets.map(|(set, d)| set.iter().map(|vector| vector[d]).product::<f64>()).sum()
        };
        (2..=self.number("order")).map(of_order).sum()
    }

    fn dcn(&self) -> f64 {
        let mut x = self.x0.clone();
        for layer in self.layers("cross", "weights") {
            let along = dot(self.get(&format!("{layer}.weights")), &x);
            x = plus(&plus(&x, &each(&self.x0, |value| value * along)), self.get(&format!("{layer}.bias")));
        }
        dot(&x, self.get("cross.projection"))
    }

    fn dcnv2(&self) -> Vec<f64> {
        let mut x = self.x0.clone();
        for layer in self.layers("cross", "weights") {
            if !self.is("low_rank") {
                x = plus(&x, &product(&self.x0, &self.affine(&layer, &x)));
                continue;
            }
            let (own, r) = (|name: &str| self.get(&format!("{layer}.{name}")), self.number("rank"));
            let (gates, low) =
                (softmax(&times(&x, self.get("cross.gate"))), each(&times(&x, own("down")), f64::tanh));
            for (expert, gate) in gates.into_iter().enumerate() {
                let core = each(&times(part(&low, expert, r), part(own("core"), expert, r * r)), f64::tanh);
                let high = plus(&times(&core, part(own("weights"), expert, r * x.len())), own("bias"));
                x = plus(&x, &each(&product(&self.x0, &high), |value| gate * value));
            }
        }
        x
    }

    fn cin(&self) -> f64 {
        let (mut last, mut sums) = (self.f.clone(), Vec::new());
        for layer in self.layers("cin", "weights") {
            let (weights, bias) = (self.get(&format!("{layer}.weights")), self.get(&format!("{layer}.bias")));
            let entry = |map: usize, d: usize| {
                let terms = iproduct!(&self.f, &last).enumerate();
                bias[map]
                    + terms.map(|(at, (f, x))| weights[at * bias.len() + map] * f[d] * x[d]).sum::<f64>()
            };
            last =
                (0..bias.len()).map(|map| (0..self.reference.k).map(|d| entry(map, d)).collect()).collect();
            sums.extend(last.iter().map(|map| map.iter().sum::<f64>()));
        }
        dot(&sums, self.get("cin.projection"))
    }

    fn autoint(&self) -> f64 {
        let (mut x, heads) = (self.f.clone(), self.number("heads"));
        let size = self.number("attention_size") / heads;
        let divisor = if self.is("scaled_attention") { (size as f64).sqrt() } else { 1.0 };
        for layer in self.layers("attention", "query") {
            let mapped = |name: &str| {
                let matrix = self.values.get(&format!("{layer}.{name}"));
                x.iter().map(|own| matrix.map_or(own.clone(), |matrix| times(own, matrix))).collect_vec()
            };
            let [query, key, value, mut next] = ["query", "key", "value", "residual"].map(mapped);
            for (field, head) in iproduct!(0..x.len(), 0..heads) {
                let score =
                    |key: &Vec<f64>| dot(part(&query[field], head, size), part(key, head, size)) / divisor;
                let weights = softmax(&key.iter().map(score).collect_vec());
                for (other, d) in iproduct!(0..x.len(), head * size..(head + 1) * size) {
                    next[field][d] += weights[other] * value[other][d];
                }
            }
            x = next.iter().map(|own| relu(&self.layer_norm(&format!("{layer}.norm"), 0, own))).collect();
        }
        dot(&x.concat(), self.get("attention.projection"))
    }

    fn fibinet(&self) -> Vec<f64> {
        let k = self.reference.k;
        let means = self.f.iter().map(|vector| vector.iter().sum::<f64>() / k as f64).collect_vec();
        let weights = relu(&times(&relu(&times(&means, self.get("squeeze"))), self.get("excite")));
        let weighed =
            self.f.iter().zip(weights).map(|(vector, a)| each(vector, |value| a * value)).collect_vec();
        let pair = |(f, (place, (i, j))): (&Matrix, (usize, (usize, usize)))| {
            let which = match self.reference.text("bilinear") {
                "all" => 0,
                "field" => i,
                _ => place,
            };
            product(&times(&f[i], part(self.get("bilinear"), which, k * k)), &f[j])
        };
        iproduct!([&self.f, &weighed], self.pairs().into_iter().enumerate()).flat_map(pair).collect()
    }

    fn masknet(&self) -> Vec<f64> {
        let block = |v: &[f64], name: &String| {
            let mask = self
                .affine(&format!("{name}.mask1"), &relu(&self.affine(&format!("{name}.mask0"), &self.x0)));
            let sum = times(&product(&mask, v), self.get(&format!("{name}.weights")));
            relu(&self.layer_norm(&format!("{name}.norm"), 0, &sum))
        };
        let normed =
            self.f.iter().enumerate().flat_map(|(field, own)| self.layer_norm("embeddings.norm", field, own));
        let (v0, blocks) = (normed.collect_vec(), self.layers("block", "weights"));
        match self.is("serial") {
            true => blocks.iter().fold(v0, |v, name| block(&v, name)),
            false => blocks.iter().flat_map(|name| block(&v0, name)).collect(),
        }
    }

    fn gated(&self, stream: &str) -> Vec<f64> {
        let context = match self.reference.settings.get(&format!("{stream}_context")) {
            None => self.get(&format!("{stream}.context")).to_vec(),
            Some(names) => {
                let places =
                    names.as_array().unwrap().iter().map(|name| name.as_str().unwrap()[1..].parse::<usize>());
                places.flat_map(|place| self.table("gate.embeddings").swap_remove(place.unwrap())).collect()
            }
        };
        let gate = self
            .affine(&format!("{stream}.gate1"), &relu(&self.affine(&format!("{stream}.gate0"), &context)));
        product(&self.x0, &each(&gate, |value| 2.0 / (1.0 + (-value).exp())))
    }

    fn fusion(&self, u: &[f64], v: &[f64]) -> f64 {
        let heads = self.number("heads");
        let (a, b) = (u.len() / heads, v.len() / heads);
        let head =
            |head| dot(&times(part(u, head, a), part(self.get("fusion"), head, a * b)), part(v, head, b));
        dot(&[u, v].concat(), self.get("projection")) + (0..heads).map(head).sum::<f64>()
    }
}
