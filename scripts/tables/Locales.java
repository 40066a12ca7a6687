import java.text.*;
import java.util.*;
import java.util.function.IntFunction;
import sun.util.locale.provider.LocaleProviderAdapter;

/** Prints what this JDK writes in each of its locales, one fact a line, for locales.py to merge. */
public class Locales {
    static void fact(Locale locale, Object... parts) {
        StringJoiner line = new StringJoiner("\t").add(locale.toLanguageTag().toLowerCase(Locale.ROOT));
        for (Object part : parts) line.add(part.toString());
        System.out.println(line);
    }

    static Date day(int month, int day, int hour) {
        return new GregorianCalendar(2024, month, day, hour, 0).getTime();
    }

    static void names(Locale locale, String kind, int count, IntFunction<Date> date, String... patterns) {
        for (String pattern : patterns) {
            SimpleDateFormat format = new SimpleDateFormat(pattern, locale);
            for (int value = 0; value < count; value++) {
                String text = format.format(date.apply(value));
                fact(locale, kind, value, text.substring(text.indexOf('|') + 1));
            }
        }
    }

    public static void main(String[] arguments) {
        for (Locale locale : Locale.getAvailableLocales()) {
            if (locale.getLanguage().isEmpty() || !locale.getVariant().isEmpty()) continue;
            DecimalFormatSymbols symbols = DecimalFormatSymbols.getInstance(locale);
            String numbers = LocaleProviderAdapter.forType(LocaleProviderAdapter.Type.CLDR)
                    .getLocaleResources(locale).getNumberPatterns()[0];
            fact(locale, "number", symbols.getDecimalSeparator(), symbols.getGroupingSeparator(),
                    symbols.getZeroDigit(), numbers.contains("#,##,##0") ? 2 : 3, symbols.getExponentSeparator());
            Calendar calendar = Calendar.getInstance(locale);
            calendar.setTime(day(0, 1, 0));
            String dates = ((SimpleDateFormat) DateFormat.getDateInstance(DateFormat.SHORT, locale)).toPattern();
            fact(locale, "calendar", (calendar.getFirstDayOfWeek() + 5) % 7 + 1, calendar.getMinimalDaysInFirstWeek(),
                    calendar.get(Calendar.YEAR) - 2024, dates.indexOf('d') < dates.indexOf('M') ? 1 : 0);
            names(locale, "month", 12, month -> day(month, 1, 0), "d|MMMM", "d|MMM", "LLLL", "LLL");
            names(locale, "weekday", 7, weekday -> day(0, 1 + weekday, 0), "EEEE", "EEE");
            names(locale, "half", 2, half -> day(0, 1, 1 + 12 * half), "a", "aaaa");
            names(locale, "era", 1, era -> day(0, 1, 0), "G", "GGGG");
            for (String[] zone : DateFormatSymbols.getInstance(locale).getZoneStrings()) {
                TimeZone rules = TimeZone.getTimeZone(zone[0]);
                fact(locale, "zone", zone[0],
                        rules.getDisplayName(false, TimeZone.LONG, locale), rules.getDisplayName(false, TimeZone.SHORT, locale),
                        rules.getDisplayName(true, TimeZone.LONG, locale), rules.getDisplayName(true, TimeZone.SHORT, locale));
            }
        }
    }
}
