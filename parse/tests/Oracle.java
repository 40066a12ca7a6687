import java.text.*;
import java.util.*;

/**
 * Prints seeded cases with what this JDK makes of them: locale, zone, pattern, text, and the value or nothing.
 * A number has no zone and no pattern.
 */
public class Oracle {
    static final Random RANDOM = new Random(1);
    static final String[] DATES = {"yyyy-MM-dd", "d.M.yyyy", "dd/MM/yy", "yyyyMMdd", "yyMMdd", "d MMM yyyy", "MMMM d, y",
        "EEE, dd MMM yyyy", "EEEE d MMMM yyyy G", "yyyy LLLL dd", "yyyy-DDD", "YYYY-'W'ww-u", "YYYY w EEE", "yyyy MM W E",
        "yyyy-MM F EEEE", "yyyy'年'M'月'd'日'", "MM/yyyy"};
    static final String[] TIMES = {"", " HH:mm:ss", "'T'HH:mm:ss.SSS", " HHmmss", " HHmmssSSS", " H:m:s", " kk:mm", " hh:mm a",
        " a K:mm:ss", " h 'o''clock' a", " HH:mm:ss,SSS", " HH:mm:ss:S"};
    static final String[] OFFSETS = {"", "", "", " Z", "XX", " XXX"};
    static final String[] ZONES = {"UTC", "Europe/Berlin", "America/Los_Angeles", "America/New_York", "Asia/Kolkata",
        "Australia/Sydney", "Europe/London", "Asia/Tokyo"};
    static final String[] NAMING = {"en-US", "en-GB", "de-DE", "fr-FR", "ja-JP"};

    static <T> T any(T[] choices) {
        return choices[RANDOM.nextInt(choices.length)];
    }

    /** Changes one digit in every third text, which often makes it a time that does not exist. */
    static String damage(String text) {
        int at = RANDOM.nextInt(text.length());
        boolean isChanged = RANDOM.nextInt(3) == 0 && text.charAt(at) >= '0' && text.charAt(at) <= '9';
        return isChanged ? text.substring(0, at) + RANDOM.nextInt(10) + text.substring(at + 1) : text;
    }

    static void times(Locale locale, String pattern, String zone, String writtenIn, boolean damages) {
        for (int count = 0; count < 4; count++) {
            SimpleDateFormat format = new SimpleDateFormat(pattern, locale);
            format.setTimeZone(TimeZone.getTimeZone(writtenIn));
            String text = format.format(new Date(347_155_200_000L + (long) (RANDOM.nextDouble() * 1.35e12)));
            text = damages ? damage(text) : text;
            format.setTimeZone(TimeZone.getTimeZone(zone));
            format.setLenient(false);
            format.set2DigitYearStart(new Date(-757_382_400_000L));
            ParsePosition end = new ParsePosition(0);
            Date date = format.parse(text, end);
            boolean isRead = date != null && end.getIndex() == text.length();
            // Time zone data differs far from the present, and Java's calendar is Julian before 1582.
            if (isRead && (date.getTime() < 0 || date.getTime() > 2_100_000_000_000L)) continue;
            // In some locales Java cannot read what it has written.
            if (!isRead && (!damages || locale.getCountry().equals("TH"))) continue;
            System.out.println(String.join("\t", locale.toLanguageTag(), zone, pattern, text, isRead ? "" + date.getTime() : ""));
        }
    }

    public static void main(String[] arguments) throws ParseException {
        Locale[] locales = Arrays.stream(Locale.getAvailableLocales())
                .filter(locale -> !locale.getLanguage().isEmpty() && locale.getVariant().isEmpty())
                .sorted(Comparator.comparing(Locale::toLanguageTag)).toArray(Locale[]::new);
        for (Locale locale : locales) {
            NumberFormat format = NumberFormat.getInstance(locale);
            for (int count = 0; count < 6; count++) {
                format.setMaximumFractionDigits(RANDOM.nextInt(7));
                format.setGroupingUsed(RANDOM.nextInt(4) > 0);
                String text = format.format((RANDOM.nextDouble() - 0.4) * Math.pow(10, RANDOM.nextInt(10)));
                System.out.println(locale.toLanguageTag() + "\t\t\t" + text + "\t" + format.parse(text).doubleValue());
            }
            for (int count = 0; count < 3; count++) {
                String zone = any(ZONES);
                times(locale, any(DATES) + any(TIMES) + any(OFFSETS), zone, zone, false);
            }
        }
        for (int count = 0; count < 1500; count++) {
            String zone = any(ZONES);
            times(Locale.forLanguageTag(any(NAMING)), any(DATES) + any(TIMES) + any(OFFSETS), zone, zone, true);
        }
        for (int count = 0; count < 300; count++) {
            String pattern = "yyyy-MM-dd HH:mm " + (RANDOM.nextBoolean() ? "z" : "zzzz"), zone = any(ZONES);
            times(Locale.forLanguageTag(any(NAMING)), pattern, zone, zone, false);
            times(Locale.US, pattern, "UTC", any(new String[] {"America/Los_Angeles", "America/Chicago", "America/New_York", "Europe/Berlin"}), false);
        }
    }
}
