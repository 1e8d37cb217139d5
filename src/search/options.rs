//! The text form of a query's settings, which the command, the server and Python share.

use std::str::FromStr;

use super::Query;
use crate::error::{Error, Result, invalid};
use crate::model::text::{items, number, pairs};
use crate::model::{Colour, Node};

impl Query {
    /// A painted query from text such as `000=#3366ff, 03=2a4` or `top=skyblue, bottom=green`.
    ///
    /// # Errors
    /// [`Error::Invalid`], naming the malformed node or colour.
    pub fn parse_paint(cells: &str) -> Result<Query> {
        Ok(Query::paint(by_node(cells, "COLOUR", Colour::from_str)?))
    }

    /// Applies one setting, spelled as the command's option is. A switch takes `true` or `false`.
    ///
    /// | Name | Value |
    /// |---|---|
    /// | `k`, `within`, `level` | a number |
    /// | `region`, `quadrant` | [nodes](Node::parse_region), as in `000,001,03` or `left`; one node |
    /// | `translate`, `rotate`, `mirror`, `sub-image`, `crop`, `copies` | a switch |
    /// | `by` | features, as in `colour,shape=0.5` |
    /// | `metric`, `plan` | a [`Metric`](crate::Metric); a [`Plan`](crate::Plan) |
    /// | `weights`, `dimension-weights`, `level-thresholds` | numbers, as in `1,0.25,0` |
    /// | `node-weights`, `node-thresholds` | numbers by node, as in `00=2,03=0.5` |
    ///
    /// # Errors
    /// [`Error::Invalid`], naming the setting and what is wrong with it.
    pub fn set(mut self, name: &str, value: &str) -> Result<Query> {
        let name = name.replace('_', "-");
        let settings = &mut self.settings;
        let numbers = || items(value).map(number).collect::<Result<Vec<f64>>>();
        let mut apply = || {
            match name.as_str() {
                "k" => settings.nearest = Some(number(value)?),
                "within" => settings.within = Some(number(value)?),
                "level" => settings.level = Some(number(value)?),
                "region" => settings.region = Some(Node::parse_region(value)?),
                "quadrant" => settings.quadrant = Some(value.parse()?),
                "translate" => settings.translate = switch(value)?,
                "rotate" => settings.rotate = switch(value)?,
                "mirror" => settings.mirror = switch(value)?,
                "sub-image" => settings.sub_image = switch(value)?,
                "crop" => settings.crop = switch(value)?,
                "copies" => settings.copies = switch(value)?,
                "by" => {
                    for (feature, weight) in pairs(value) {
                        settings.features.push((feature.to_owned(), weight.map_or(Ok(1.0), number)?));
                    }
                }
                "metric" => settings.metric = value.parse()?,
                "plan" => settings.plan = value.parse()?,
                "weights" => settings.level_weights = Some(numbers()?),
                "dimension-weights" => settings.dimension_weights = Some(numbers()?),
                "level-thresholds" => settings.level_thresholds = numbers()?,
                "node-weights" => settings.node_weights.extend(by_node(value, "WEIGHT", number)?),
                "node-thresholds" => settings.node_thresholds.extend(by_node(value, "DISTANCE", number)?),
                _ => return Err(invalid!("there is no such search setting")),
            }
            settings.check_thresholds()
        };
        apply().map_err(|cause: Error| invalid!("{}: {cause}", name.escape_debug()))?;
        Ok(self)
    }
}

fn switch(value: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "" | "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(invalid!("{value:?} is neither true nor false")),
    }
}

/// A named part of several nodes gives each of them the value.
fn by_node<T: Copy>(list: &str, what: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<(Node, T)>> {
    let mut all = Vec::new();
    for (part, value) in pairs(list) {
        let value = value.filter(|_| !part.is_empty());
        let value = value.ok_or_else(|| invalid!("{part:?} is not of the form NODE={what}"))?;
        let (nodes, value) = (Node::parse_region(part)?, parse(value)?);
        all.extend(nodes.into_iter().map(|node| (node, value)));
    }
    Ok(all)
}
