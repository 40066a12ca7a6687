//! The step `compute`: it adds or replaces fields. Each sees those before it.

use std::sync::Arc;

use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use geosluice_parse::{Tag, schema};
use serde::Deserialize;

use super::evaluator::Evaluator;
use super::expression::{self, Compiler, Expression, find_field};
use super::settings::{StepContext, StepSettings};
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::settings::{Secret, Section};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ComputeSettings {
    fields: Vec<ComputedField>,
    secret: Option<Secret>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ComputedField {
    name: String,
    expression: String,
    tag: Option<Tag>,
}

fn field_section(step: &Section, index: usize) -> Section {
    step.table("fields").table(&index.to_string())
}

impl StepSettings for ComputeSettings {
    fn check(&self, section: &Section) -> Result<()> {
        if self.fields.is_empty() {
            let example = "fields = [{ name = \"kmh\", expression = \"knots * 1.852\" }]";
            return Err(section.error("fields", format!("list what to compute, such as {example}")));
        }
        for (index, field) in self.fields.iter().enumerate() {
            let section = field_section(section, index);
            if field.name.trim().is_empty() {
                return Err(section.error("name", "give the field a name"));
            }
            expression::check_syntax(&field.expression)
                .map_err(|why| section.error("expression", why))?;
        }
        Ok(())
    }

    fn build(&self, context: &StepContext, schema: &SchemaRef) -> Result<Box<dyn Step>> {
        let mut evaluator = Evaluator::new(context, schema)?;
        if let Some(secret) = &self.secret {
            let secret = secret.reveal(context.section, "secret")?;
            if secret.trim().is_empty() {
                return Err(context.section.error("secret", "the secret is empty"));
            }
            evaluator.compiler.options.secret = Some(secret);
        }
        let mut assignments = Vec::new();
        for (index, field) in self.fields.iter().enumerate() {
            let section = field_section(context.section, index);
            assignments.push(field.assignment(&mut evaluator.compiler, &section)?);
        }
        Ok(Box::new(Compute {
            schema: Arc::new(Schema::new(evaluator.compiler.scope.fields().to_vec())),
            evaluator,
            assignments,
        }))
    }
}

impl ComputedField {
    /// Also puts the field into the compiler's scope.
    fn assignment(&self, compiler: &mut Compiler, section: &Section) -> Result<Assignment> {
        let mut fields = compiler.scope.fields().to_vec();
        let column = find_field(&fields, &self.name).unwrap_or(fields.len());
        let replaced = fields.get(column).map(AsRef::as_ref);
        let expression = compiler.expression(&self.expression, &self.name, replaced);
        let expression = expression.map_err(|why| section.error("expression", why))?;
        if expression::has_nested_geometry(expression.field()) {
            let message = "a computed struct cannot contain a geometry, because it would not be \
                           reprojected; build the struct in `select` instead";
            return Err(section.error("expression", message));
        }

        let tag = self.tag.or(replaced.and_then(schema::tag));
        if let Some(tag) = tag {
            self.check_tag(tag, expression.field(), section)?;
            remove_tag(&mut fields, tag);
        }
        let field = schema::with_tag(expression.field().clone(), tag);
        set_or_push(&mut fields, column, Arc::new(field));
        compiler.scope.set_fields(fields);
        Ok(Assignment { column, expression })
    }

    fn check_tag(&self, tag: Tag, field: &Field, section: &Section) -> Result<()> {
        let kind = schema::kind(field);
        if tag.suits(&kind) {
            return Ok(());
        }
        let name = tag.name();
        if self.tag.is_some() {
            return Err(section.error(
                "tag",
                format!("a field of the type {kind} cannot have the tag {name}"),
            ));
        }
        Err(section.error(
            "name",
            format!(
                "the existing field `{}` has the tag {name}, which is not allowed on the type \
                 {kind}; give the computed field another name",
                self.name
            ),
        ))
    }
}

fn remove_tag(fields: &mut [FieldRef], tag: Tag) {
    for field in fields {
        if schema::tag(field) == Some(tag) {
            *field = Arc::new(schema::with_tag(Field::clone(field), None));
        }
    }
}

fn set_or_push<T>(items: &mut Vec<T>, index: usize, item: T) {
    match items.get_mut(index) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}

struct Assignment {
    /// The index of the column that it replaces, or that it adds.
    column: usize,
    expression: Expression,
}

struct Compute {
    schema: SchemaRef,
    evaluator: Evaluator,
    assignments: Vec<Assignment>,
}

impl Step for Compute {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.evaluator.begin_parcel(envelopes)
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        Ok(self
            .evaluator
            .replace_columns(events, &self.schema, |evaluation| {
                for assignment in &mut self.assignments {
                    let values = assignment.expression.evaluate(evaluation)?;
                    set_or_push(&mut evaluation.fields, assignment.column, values);
                }
                Ok(std::mem::take(&mut evaluation.fields))
            }))
    }
}
