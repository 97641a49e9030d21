"""Each maker's export, in its own layout. All hold the same two readings."""

# ruff: noqa: E501

import io
from datetime import datetime

import pandas as pd
import pytest
import xlsxwriter

from orchard_core.errors import InputError

TIMES = pd.to_datetime(["2024-05-28 23:30Z", "2024-05-29 00:00Z"])
EXPECTED = {
    "air_temp_c": [10, 15],
    "humidity_pct": [80, 95],
    "pressure_hpa": [1015.9, 1002.4],
    "soil_temp_c": [5, 10],
    "rain_mm": [0, 0.254],
    "leaf_wet_pct": [0, 100],
}
AIR = "air_temp_c humidity_pct"

FORMATS = {
    "campbell": (
        f"{AIR} pressure_hpa rain_mm leaf_wet_pct",
        '"TOA5","Hill","CR300","811","Std.10","CPU:a.CR300","5","Half"\r\n'
        '"TIMESTAMP","RECORD","BattV_Min","PTemp_C","AirTC_Avg","AirTC_Max","AirTC_TMx","RH",'
        '"BP_mmHg","Rain_mm_Tot","LWmV","LWMDry_Tot","LWMWet_Tot"\r\n'
        '"TS","RN","Volts","Deg C","Deg C","Deg C","","%","mmHg","mm","mV","Minutes","Minutes"\r\n'
        '"","","Min","Smp","Avg","Max","TMx","Smp","Smp","Tot","Smp","Tot","Tot"\r\n'
        '"2024-05-28 23:30:00",1,12.5,30,10,11,"2024-05-28 23:02:00",80,762,0,265,30,0\r\n'
        '"2024-05-29 00:00:00",2,"NAN",31,15,16,"2024-05-28 23:44:00",95,751.86,0.254,410,0,30\r\n',
    ),
    "hobo with an offset": (
        AIR,
        '\ufeff"Plot Title: North"\n"#","Date Time, GMT-04:00","Temp, °F (LGR S/N: 1, SEN S/N: 1)",'
        '"RH, % (LGR S/N: 1, SEN S/N: 1)","DewPt, °F (LGR S/N: 1)","Stopped (LGR S/N: 1)"\n'
        "1,05/28/24 07:30:00 PM,50,80,44,\n2,05/28/24 07:41:09 PM,,,,Logged\n"
        "3,05/28/24 08:00:00 PM,59,95,57,\n",
    ),
    "german hobo, year first": (
        AIR,
        '"Plot-Titel: Nord"\n"Anz.";"Datum Zeit, GMT+00:00";"Temp., °C (LGR S/N: 1)";'
        '"RH, % (LGR S/N: 1)"\n1;24.05.28 23:30:00;10,000;80,000\n2;24.05.29 00:00:00;15,000;95,000\n',
    ),
    "hoboconnect": (
        AIR,
        "#,Date-Time (UTC),Ch: 1 - Temperature   (°C),Ch: 2 - RH   (%),Dew Point   (°C)\n"
        "1,05/28/2024 23:30:00,10,80,6\n2,05/29/2024 00:00:00,15,95,14\n",
    ),
    "davis, fixed width": (
        f"{AIR} pressure_hpa soil_temp_c rain_mm leaf_wet_pct",
        "                  Temp     Hi    Low   Out    Dew                Rain    In     In  Soil 1 Soil 1  Leaf \n"
        "  Date    Time     Out   Temp   Temp   Hum    Pt.   Bar    Rain  Rate  Temp    Hum  Moist.  Temp. Wet 1 \n"
        "--------------------------------------------------------------------------------------------------------\n"
        " 5/28/24 11:30p   50.0   51.0   49.0    80   44.0  30.000  0.00  0.00  70.1     40     ---   41.0     0 \n"
        " 5/29/24 12:00a   59.0   60.0   50.0    95   57.6  29.600  0.01  0.12  70.3     41     ---   50.0    15 \n",
    ),
    "davis, tabs": (
        f"{AIR} pressure_hpa rain_mm",
        "\t\tTemp\tHi\tLow\tOut\tTHW\t\t\tRain\tIn \tIn\n"
        "Date\tTime\tOut\tTemp\tTemp\tHum\tIndex\tBar  \tRain\tRate\tTemp\tHum\n"
        "28/05/24\t23:30\t10.0\t11\t9\t80\t9\t1015.9\t0.00\t0.0\t21\t40\n"
        "29/05/24\t0:00\t15.0\t16\t9\t95\t9\t1002.4\t0.25\t1.2\t21\t40\n",
    ),
    "weatherlink.com": (
        f"{AIR} pressure_hpa rain_mm",
        '"Home farm"\n"5/28/24 12:00 AM : 1 Day"\n\n"Date & Time","Inside Temp - °F",'
        '"Inside Hum - %","Barometer - in Hg","Temp - °F","High Temp - °F","Hum - %",'
        '"Wet Bulb - °F","Rain - in","High Rain Rate - in/h"\n'
        '"5/28/24 11:30 PM","70","40","30.000","50","51","80","47","0.00","--"\n'
        '"5/29/24 12:00 AM","70","40","29.600","59","60","95","58","0.01","0.2"\n',
    ),
    "agrometeo": (
        f"{AIR} rain_mm leaf_wet_pct",
        "Date;SION - Température moy. +2 m (°C);SION - Température moy. +5 cm (°C);"
        "SION - Humidité moy. (%);SION - Précipitations intensité (mm/h);"
        "SION - Humectage du feuillage (min)\n"
        "28.05.2024 23:30;10;7;80;0.0;0\n29.05.2024 00:00;15;8;95;0.508;30\n",
    ),
    "german words": (
        " ".join(EXPECTED),
        "Datum;Uhrzeit;Lufttemperatur in °C;Taupunkt;rel. Luftfeuchte in %;Luftdruck [hPa];"
        "Bodentemperatur 20 cm;Bodentemperatur 5 cm;Niederschlag in mm;Blattnässe (%)\n"
        "28.05.2024;23:30;10,0;6;80;1.015,9;1;5;0;0\n28.05.2024;24:00;15,0;9;95;1.002,4;2;10;0,254;100\n",
    ),
    "french words": (
        f"{AIR} pressure_hpa soil_temp_c rain_mm",
        "Date;Heure;Température de l'air;Point de rosée;Humidité relative;Pression;"
        "Température du sol;Pluie (mm)\n"
        "mardi 28 mai 2024;23h30;10;6;80;1 015,9;5;0\nmercredi 29 mai 2024;0h00;15;9;95;1 002,4;10;0,254\n",
    ),
    "sensor.community": (
        f"{AIR} pressure_hpa",
        "sensor_id;sensor_type;location;lat;lon;timestamp;pressure;altitude;pressure_sealevel;"
        "temperature;humidity\n7;BME280;3;46.4;6.2;2024-05-28T23:30:00;101590;9;101700;10;80\n"
        "7;BME280;3;46.4;6.2;2024-05-29T00:00:00;100240;9;100350;15;95\n",
    ),
    "names merged over statistics": (
        f"{AIR} rain_mm",
        ";HC Air temperature [°C];;;HC Relative humidity [%];;Precipitation [mm]\n"
        "Date/Time;min;avg;max;min;avg;sum\n"
        "2024-05-29 00:00:00;9;15;19;70;95;0.254\n2024-05-28 23:30:00;9;10;19;70;80;0\n",
    ),
    "dwd": (
        f"{AIR} pressure_hpa",
        "STATIONS_ID;MESS_DATUM;  QN;PP_10;TT_10;TM5_10;RF_10;TD_10;eor\n"
        "   44;202405282330;    3; 1015.9;  10.0;   8.0;  80.0;   6.7;eor\n"
        "   44;202405290000;    3; 1002.4;  15.0;   9.0;  95.0;  14.2;eor\n",
    ),
    "open-meteo": (
        f"{AIR} pressure_hpa rain_mm",
        "latitude,longitude,elevation,utc_offset_seconds,timezone\n46.4,6.2,450.0,0,GMT\n\n"
        "time,temperature_2m (°C),apparent_temperature (°C),relative_humidity_2m (%),rain (mm),"
        "precipitation (mm),pressure_msl (hPa),surface_pressure (hPa)\n"
        "2024-05-28T23:30,10,8,80,0,0,1020,1015.9\n2024-05-29T00:00,15,9,95,0,0.254,1010,1002.4\n",
    ),
    "units in the cells, and a daily total": (
        f"{AIR} pressure_hpa rain_mm",
        "Date,Time,Temperature,Dew Point,Humidity,Pressure,Precip. Rate.,Precip. Accum.\n"
        "2024-05-28,11:30 PM,50.0 °F,44 °F,80 %,30.00 in,0.00 in,0.00 in\n"
        "2024-05-29,12:00 AM,59.0 °F,57 °F,95 %,29.60 in,0.06 in,0.01 in\n",
    ),
    "time in parts": (
        AIR,
        "year,month,day,hour,minute,T,RH\n2024,5,28,23,30,10,0.8\n2024,5,29,0,0,15,0.95\n",
    ),
    "unix milliseconds, unnamed": (AIR, ",temp,hum\n1716939000000,10,80\n1716940800000,15,95\n"),
    "serial days": (AIR, "Date,Temp K,RH\n45440.9791666667,283.15,80\n45441,288.15,95\n"),
    "serial days and their shares": (
        AIR,
        "Date,Time,T,RH\n45440,0.97916667,10,80\n45441,0,15,95\n",
    ),
    "spaces": (AIR, "time temp rh\n2024-05-28 23:30 10.0 80\n2024-05-29 00:00 15.0 95\n"),
    "a row for each value": (
        AIR,
        "time,variable,value,unit\n2024-05-28 23:30,Temperature,50,°F\n2024-05-28 23:30,RH,80,%\n"
        "2024-05-29 00:00,RH,95,%\n2024-05-29 00:00,Temperature,59,°F\n",
    ),
}


def assert_holds(weather, quantities):
    frame = weather.only_node()
    assert list(frame.index) == list(TIMES)
    assert set(frame) == set(quantities.split())
    for quantity in frame:
        tolerance = 0.05 if quantity == "pressure_hpa" else 0.005
        assert list(frame[quantity]) == pytest.approx(EXPECTED[quantity], abs=tolerance), quantity
    assert not weather.losses


@pytest.mark.parametrize("name", FORMATS)
def test_format(read, name):
    quantities, text = FORMATS[name]
    assert_holds(read(text), quantities)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "mac_roman", "cp850"])
@pytest.mark.parametrize("name", ["agrometeo", "german words", "weatherlink.com"])
def test_encoding(read, name, encoding):
    quantities, text = FORMATS[name]
    assert_holds(read(text, encoding=encoding), quantities)


def workbook(**sheets):
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return saved.getvalue()


LATE, MIDNIGHT = TIMES.tz_localize(None).to_pydatetime()
SHEET = [["Weather"], ["When", "Temp (°C)", "RH (%)"], [LATE, 10, 0.8], [MIDNIGHT, "15", 0.95]]


def test_workbook_is_read_from_the_sheet_with_weather(read):
    sprays = [["Date", "Dose", "Litres"], [datetime.fromisoformat("2024-04-02"), 2, 300]]
    assert_holds(read(workbook(Notes=[["Read me"]], Blank=[], Sprays=sprays, Data=SHEET)), AIR)


def test_workbook_with_date_and_clock_apart(read):
    rows = [[LATE.date(), LATE.time(), 10, 80], [MIDNIGHT.date(), MIDNIGHT.time(), 15, 95]]
    assert_holds(read(workbook(Data=[["Date", "Time", "Temp", "RH"], *rows])), AIR)


def test_two_sheets_of_weather_need_a_choice(read):
    book = workbook(North=SHEET, South=SHEET)
    with pytest.raises(InputError, match=r'"North", "South".*--sheet'):
        read(book)
    assert_holds(read(book, sheet="South"), AIR)
