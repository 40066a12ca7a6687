//! Spatial references by code and by WKT, and transformations between them. The expected places are pyproj's.

use geosluice_parse::geometry::Reference;

use crate::support::{decode, settings};

/// About 10 m, which leaves room for a grid that the machine may have.
const TOLERANCE_DEGREES: f64 = 1e-4;

const WGS84: &str = r#"GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]"#;
const CH1903_PLUS: &str = r#"GEOGCS["GCS_CH1903+",DATUM["D_CH1903+",SPHEROID["Bessel_1841",6377397.155,299.1528128]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]"#;

/// The point in WGS 84, or the reason of its reject.
fn in_wgs84(reference: &str, point: &str, skips_shift: bool) -> Result<[f64; 2], String> {
    let feed = format!(
        "format = {{ field_separator = '|', quote = '' }}
        geometry = {{ spatial_reference = 'sr', transform_to = 4326, skip_datum_shift = {skips_shift} }}"
    );
    let outcome = decode(
        &settings(&feed, "g:geometry sr:string"),
        &[format!("{point}|{reference}")],
    );
    let row = outcome.rows.first().ok_or_else(|| outcome.reasons())?;
    let position = row.split(['(', ')']).nth(1).unwrap();
    let (x, y) = position.split_once(' ').unwrap();
    Ok([x.parse().unwrap(), y.parse().unwrap()])
}

#[track_caller]
fn assert_near(found: Result<[f64; 2], String>, expected: [f64; 2]) {
    let found = found.unwrap();
    let is_near = |axis: usize| (found[axis] - expected[axis]).abs() < TOLERANCE_DEGREES;
    assert!(is_near(0) && is_near(1), "{found:?} is not {expected:?}");
}

#[test]
fn each_family_of_projections_is_transformed() {
    for (code, point, expected) in [
        // Other prime meridians: Ferro and Paris.
        ("31283", "2814,5341289", [16.37, 48.21]),
        ("4805", "34.0367,48.21", [16.368_829, 48.209_499]),
        ("27572", "600991,2427962", [2.35, 48.85]),
        // Cassini, also in Clarke's feet.
        ("3068", "24692,19232", [13.4, 52.5]),
        ("2314", "259594,270612", [-61.4, 10.6]),
        // Robinson and Mollweide.
        ("54030", "1358635,5141084", [16.37, 48.21]),
        ("54009", "-8492765,4789399", [-100.0, 40.0]),
        // South-oriented, the New Zealand Map Grid, and Krovak.
        ("2053", "80298,2843842", [28.2, -25.7]),
        ("27200", "2660722,5988090", [174.8, -41.3]),
        ("5514", "-744126,-1041424", [14.4, 50.1]),
    ] {
        for skips_shift in [false, true] {
            assert_near(in_wgs84(code, point, skips_shift), expected);
        }
    }
}

fn swiss(name: &str, false_easting: u32) -> String {
    format!(
        r#"PROJCS["{name}",{CH1903_PLUS},PROJECTION["Hotine_Oblique_Mercator_Azimuth_Center"],PARAMETER["False_Easting",{false_easting}],PARAMETER["False_Northing",1200000.0],PARAMETER["Scale_Factor",1.0],PARAMETER["Azimuth",90.0],PARAMETER["Longitude_Of_Center",7.43958333333333],PARAMETER["Latitude_Of_Center",46.9524055555556],UNIT["Meter",1.0]]"#
    )
}

#[test]
fn a_standard_wkt_is_its_code() {
    let antarctic = format!(
        r#"PROJCS["WGS 84 / Antarctic Polar Stereographic",{WGS84},PROJECTION["Polar_Stereographic"],PARAMETER["latitude_of_origin",-71],PARAMETER["central_meridian",0],PARAMETER["false_easting",0],PARAMETER["false_northing",0],UNIT["metre",1],AUTHORITY["EPSG","3031"]]"#
    );
    let web_mercator = format!(
        r#"PROJCS["WGS 84 / Pseudo-Mercator",{WGS84},PROJECTION["Mercator_1SP"],PARAMETER["central_meridian",0],PARAMETER["scale_factor",1],PARAMETER["false_easting",0],PARAMETER["false_northing",0],UNIT["metre",1],EXTENSION["PROJ4","+proj=merc +a=6378137 +b=6378137 +lat_ts=0 +lon_0=0 +x_0=0 +y_0=0 +k=1 +units=m +nadgrids=@null +wktext +no_defs"],AUTHORITY["EPSG","3857"]]"#
    );
    let swiss = swiss("CH1903+_LV95", 2_600_000);
    for (wkt, code, point, expected) in [
        (&*swiss, 2056, "2600104,1199880", [7.44, 46.95]),
        (&antarctic, 3031, "306056,-1294706", [166.7, -77.8]),
        (&web_mercator, 3857, "556597,6800125", [5.0, 52.0]),
        (WGS84, 4326, "5,52", [5.0, 52.0]),
    ] {
        assert_eq!(Reference::parse(wkt).unwrap().wkid(), Some(code));
        assert_near(in_wgs84(wkt, point, false), expected);
    }
}

#[test]
fn a_wkt_that_differs_from_its_namesake_keeps_its_own_parameters() {
    let edited = swiss("CH1903+_LV95", 600_000);
    assert_eq!(Reference::parse(&edited).unwrap().wkid(), None);
    assert_near(in_wgs84(&edited, "600104,1199880", false), [7.44, 46.95]);
}

#[test]
fn far_from_every_shift_only_a_slight_one_is_taken() {
    // NAD83 in Puerto Rico and on Guam.
    assert_near(in_wgs84("4269", "-66.1,18.4", false), [-66.1, 18.4]);
    assert_near(in_wgs84("4269", "144.8,13.4", false), [144.8, 13.4]);

    // ED50 in the Pacific.
    let reason = in_wgs84("4230", "-150,0", false).unwrap_err();
    assert!(reason.contains("skip_datum_shift"), "{reason}");
    assert_near(in_wgs84("4230", "-150,0", true), [-150.0, 0.0]);
}

#[test]
fn coordinates_that_are_no_place_in_their_projection_are_rejects() {
    for (code, point) in [("32631", "50000000,5000000"), ("54009", "17000000,8900000")] {
        let reason = in_wgs84(code, point, false).unwrap_err();
        assert!(reason.contains("lies outside"), "{code}: {reason}");
    }
}

#[test]
fn esri_s_lambert_may_state_its_one_parallel_twice() {
    let wkt = format!(
        r#"PROJCS["Site",{WGS84},PROJECTION["Lambert_Conformal_Conic"],PARAMETER["False_Easting",0],PARAMETER["False_Northing",0],PARAMETER["Central_Meridian",9.5],PARAMETER["Standard_Parallel_1",45],PARAMETER["Scale_Factor",0.9996],PARAMETER["Latitude_Of_Origin",45],UNIT["Meter",1]]"#
    );
    assert_near(
        in_wgs84(&wkt, "100000,100000", false),
        [10.788_864, 45.892_927],
    );
}

#[test]
fn a_parameter_with_no_unit_is_taken_only_in_metres_and_degrees() {
    let simplified = |unit: &str| {
        format!(
            r#"PROJCRS["own",BASEGEOGCRS["WGS 84",DATUM["World Geodetic System 1984",ELLIPSOID["WGS 84",6378137,298.257223563]],UNIT["degree",0.0174532925199433]],CONVERSION["c",METHOD["Transverse Mercator"],PARAMETER["Longitude of natural origin",9],PARAMETER["Scale factor at natural origin",1],PARAMETER["False easting",500000]],CS[Cartesian,2],AXIS["x",east],AXIS["y",north],{unit}]"#
        )
    };
    let in_metres = simplified(r#"UNIT["metre",1]"#);
    assert_near(in_wgs84(&in_metres, "500000,0", false), [9.0, 0.0]);
    let in_feet = simplified(r#"UNIT["foot",0.3048]"#);
    let reason = in_wgs84(&in_feet, "500000,0", false).unwrap_err();
    assert!(reason.contains("state no unit"), "{reason}");
}

#[test]
fn wgs84_has_many_spellings() {
    let with_mark = format!("\u{FEFF}{WGS84}\r\n");
    for text in ["CRS:84", "OGC:CRS84", "epsg:4326", "4326.0", &with_mark] {
        assert_eq!(Reference::parse(text), Ok(Reference::WGS84), "{text}");
    }
    for none in ["", "0", "-1"] {
        assert_near(in_wgs84(none, "5,52", false), [5.0, 52.0]);
    }
}
