//! Writes rows as Parquet, a row group at a time.

use std::io::Write;
use std::sync::Arc;

use driftgate_model::Time;
use driftgate_model::table::{Column, Kind};
use polars_arrow::array::{Array, BooleanArray, Float64Array, Int64Array, Utf8ViewArray};
use polars_arrow::datatypes::{ArrowDataType, ArrowSchema, Field, TimeUnit};
use polars_arrow::record_batch::RecordBatchT;
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, StatisticsOptions, Version, WriteOptions,
    row_group_iter,
};
use serde_json::Value;

use crate::error::Error;

const CELLS_PER_GROUP: usize = 500_000;

/// Writes rows to a Parquet file, and holds only one row group in memory.
pub struct ParquetWriter<W: Write> {
    file: FileWriter<W>,
    kinds: Vec<Kind>,
    rows: Vec<Vec<Value>>,
}

impl<W: Write> ParquetWriter<W> {
    /// Starts a file with these columns, all of which may hold nulls.
    pub fn new(out: W, columns: &[Column]) -> Result<Self, Error> {
        let field = |column: &Column| {
            Field::new(column.name.into(), array(column.kind, [].iter()).dtype().clone(), true)
        };
        let options = WriteOptions {
            statistics: StatisticsOptions::default(),
            version: Version::V1,
            compression: CompressionOptions::Snappy,
            data_page_size: None,
        };
        let schema: ArrowSchema = columns.iter().map(field).collect();
        let kinds = columns.iter().map(|column| column.kind).collect();
        Ok(Self { file: FileWriter::try_new(out, schema, options)?, kinds, rows: Vec::new() })
    }

    /// Adds a row, which must have one value for each column, in the columns' order.
    pub fn push(&mut self, row: Vec<Value>) -> Result<(), Error> {
        self.rows.push(row);
        if self.rows.len() * self.kinds.len() < CELLS_PER_GROUP {
            Ok(())
        } else {
            self.write_group()
        }
    }

    /// Writes the remaining rows and the footer. The file cannot be read without this.
    pub fn finish(mut self) -> Result<(), Error> {
        self.write_group()?;
        // Without the Arrow schema, whose string views older readers refuse.
        self.file.end(Some(Vec::new()))?;
        Ok(())
    }

    fn write_group(&mut self) -> Result<(), Error> {
        let rows = std::mem::take(&mut self.rows);
        let column = |(at, kind): (usize, &Kind)| array(*kind, rows.iter().map(|row| &row[at]));
        let arrays = self.kinds.iter().enumerate().map(column).collect();
        let batch =
            RecordBatchT::try_new(rows.len(), Arc::new(self.file.schema().clone()), arrays)?;
        let encodings = vec![vec![Encoding::Plain]; self.kinds.len()].into();
        let fields = self.file.parquet_schema().fields().to_vec();
        let group = row_group_iter(batch, encodings, fields, self.file.options());
        Ok(self.file.write(rows.len() as u64, group)?)
    }
}

fn array<'a>(kind: Kind, cells: impl Iterator<Item = &'a Value>) -> Box<dyn Array> {
    let text = |cell: &Value| match cell {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        json => Some(json.to_string()),
    };
    match kind {
        Kind::Integer => cells.map(Value::as_i64).collect::<Int64Array>().boxed(),
        Kind::Real => cells.map(Value::as_f64).collect::<Float64Array>().boxed(),
        Kind::Flag => cells.map(Value::as_bool).collect::<BooleanArray>().boxed(),
        Kind::Text | Kind::Json => {
            Utf8ViewArray::from_slice(cells.map(text).collect::<Vec<_>>()).boxed()
        }
        Kind::Time => {
            let times: Int64Array =
                cells.map(|cell| Some(Time::parse(cell.as_str()?)?.0)).collect();
            times.to(ArrowDataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()))).boxed()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use polars_parquet::read::read_metadata;
    use serde_json::json;

    use super::*;

    #[test]
    fn many_rows_are_split_into_groups() {
        let column = Column { name: "n", kind: Kind::Real, meaning: "" };
        let mut bytes = Vec::new();
        let mut writer = ParquetWriter::new(&mut bytes, &[column]).unwrap();
        (0..CELLS_PER_GROUP).for_each(|number| writer.push(vec![json!(number)]).unwrap());
        writer.push(vec![Value::Null]).and_then(|()| writer.finish()).unwrap();
        let groups = read_metadata(&mut Cursor::new(bytes)).unwrap().row_groups;
        let shape = groups.iter().map(|it| it.num_rows());
        assert_eq!(shape.collect::<Vec<_>>(), [CELLS_PER_GROUP, 1]);
    }
}
