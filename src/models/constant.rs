use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Constant {}

impl Kind for Constant {
    const NAME: &str = "constant";
    const PAPER: &str = "A floor that knows no column";
    const EQUATION: &str = "the mean training label";
    const IS_FLOOR: bool = true;

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let bias = builder.mean_bias();
        Ok(move |pass: &Pass| pass.first_order(bias, None))
    }
}
