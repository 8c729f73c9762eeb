-- What profile-guided builds are trained on. It shares no table or query with workload.sql.
CREATE TABLE person(id INTEGER PRIMARY KEY, login TEXT UNIQUE, city TEXT, born TEXT, score REAL);
CREATE TABLE message(sender INTEGER, receiver INTEGER, body TEXT, seen INTEGER DEFAULT 0);
CREATE INDEX message_receiver ON message(receiver);
BEGIN;
WITH RECURSIVE counter(k) AS (VALUES(1) UNION ALL SELECT k + 1 FROM counter LIMIT 15000)
INSERT INTO person SELECT k, 'user' || (k * 48271 % 1000003), char(65 + k % 23, 97 + k % 7) || 'ville',
    datetime(k * 86413, 'unixepoch'), (k * k % 977) * 0.37 FROM counter;
WITH RECURSIVE counter(k) AS (VALUES(1) UNION ALL SELECT k + 1 FROM counter LIMIT 60000)
INSERT INTO message(sender, receiver, body) SELECT 1 + k * 131 % 15000, 1 + k * k % 14983, format('note %d about %s', k % 501, hex(k)) FROM counter;
COMMIT;
CREATE INDEX person_city ON person(city, score);
SELECT city, count(*), round(avg(score), 3), min(login) FROM person GROUP BY city HAVING count(*) > 90 ORDER BY 3 DESC, 1 LIMIT 2;
SELECT a.city, sum(length(body)) AS written FROM message, person a, person b WHERE a.id = sender AND b.id = receiver AND b.score > 100 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2;
SELECT count(*) FROM message WHERE body LIKE 'note 1%3_' OR instr(lower(body), '77') > 0;
SELECT max(place), count(DISTINCT substr(born, 1, 7)) FROM (SELECT born, rank() OVER (PARTITION BY city ORDER BY score) AS place FROM person);
SELECT count(*) FROM person WHERE NOT EXISTS (SELECT 1 FROM message WHERE receiver = person.id);
SELECT total(json_array_length(json_array(login, score, date(born, '+1 month')))) FROM person;
SELECT body FROM message ORDER BY replace(body, 'note', '') DESC, sender LIMIT 1 OFFSET 30000;
UPDATE message SET seen = 1, body = body || '!' WHERE sender BETWEEN 2000 AND 7000;
DELETE FROM message WHERE seen AND receiver % 3 = 1;
INSERT OR REPLACE INTO person SELECT id, login, 'Elsewhere', born, score / 2 FROM person WHERE id % 9 = 0;
SELECT count(*), sum(seen) FROM message UNION ALL SELECT count(*), count(DISTINCT city) FROM person;
