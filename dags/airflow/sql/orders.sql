DROP TABLE IF EXISTS orders;
CREATE TABLE orders (day VARCHAR(10), amount INTEGER);
INSERT INTO orders VALUES ('{{ ds }}', {{ params.amount }});
