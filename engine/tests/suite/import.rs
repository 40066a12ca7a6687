use crate::support::*;

const EXPORT: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<template>
  <inputs>
    <input label="../fleet in">
      <adapter uri="com.esri.ges.adapter.inbound/Text/11.0.0"><properties>
        <property name="AttributeSeparator">\u003B</property><property name="MessageSeparator">\n</property>
        <property name="CreateFixedGeoEventDefinitions">false</property><property name="ExistingFixedGeoEventDefinitionName">Fleet</property>
        <property name="BuildGeometryFromFields">true</property><property name="XGeometryField">x</property><property name="YGeometryField">y</property>
        <property name="ZGeometryField"/><property name="CustomDateFormat">dd.MM.yyyy HH:mm</property><property name="LocaleForNumberFormatter">de_DE</property>
      </properties></adapter>
      <transport uri="com.esri.ges.transport.inbound/Kafka/11.0.0"><properties>
        <property name="bootstrapServers">a:9092</property><property name="topics">t;u</property><property name="password">hunter2</property>
      </properties></transport>
    </input>
    <input label="weather"><adapter uri="com.example/XML/1"/></input>
  </inputs>
  <geoEventDefinitions><geoEventDefinition guid="g" name="Fleet"><fieldDefinitions>
    <fieldDefinition name="id" type="String" cardinality="One"><fieldDefinitionTag><name>TRACK_ID</name></fieldDefinitionTag></fieldDefinition>
    <fieldDefinition name="shape" type="Geometry" cardinality="One"/>
    <fieldDefinition name="at" type="Date" cardinality="One"><fieldDefinitionTag><name>OWN</name></fieldDefinitionTag></fieldDefinition>
    <fieldDefinition name="x" type="Double" cardinality="One"/><fieldDefinition name="y" type="Double" cardinality="One"/>
  </fieldDefinitions></geoEventDefinition></geoEventDefinitions>
</template>"#;

#[test]
fn an_imported_input_reads_its_records_and_the_rest_is_listed() {
    let site = Site::new();
    site.write("export.xml", EXPORT);
    let ran = site
        .run("import export.xml")
        .expect(0)
        .says("`weather` is not imported")
        .says("the tag OWN")
        .says("not imported: password");
    assert!(!(ran.stderr + &site.read("fleet-in.toml")).contains("hunter2"));
    assert!(
        site.read("Fleet.definition.toml")
            .contains(r#"tag = "track_id""#)
    );
    site.write("data", " a ;31.12.2019 23:59;1,5;2,5\n");
    let event = r#"{"id":"a","at":"2019-12-31T23:59:00Z","x":1.5,"y":2.5,"geometry":{"type":"Point","coordinates":[1.5,2.5]}}"#;
    assert_eq!(
        site.run("parse --feed fleet-in.toml data")
            .expect(0)
            .stdout
            .trim(),
        event
    );
    site.write("fleet-in.toml", "# edited");
    site.run("import export.xml")
        .expect(2)
        .says("exists with different content");
    site.write("deep.xml", "<a>".repeat(100_000));
    site.run("import deep.xml").expect(2).says("nested");
}
